name: ctcheck
description: Prove that compiled cryptographic code runs in constant time
branding:
  icon: clock
  color: blue

inputs:
  command:
    description: verify for binaries that an earlier step built, or matrix to compile sources in many ways
    default: verify
  arguments:
    description: More arguments for the command, one on each line and without quotes
    default: ""
  working-directory:
    description: The folder that holds ctcheck.toml
    default: .
  shard:
    description: Check only the Ith of N shares, written I/N
    default: 1/1
  upload-sarif:
    description: Send findings to code scanning, which needs the permissions security-events write and actions read
    default: "false"
  category:
    description: Tells this upload from the others for the same commit
    default: ctcheck

outputs:
  status:
    description: 0 if all is proved or waived, 1 for a leak, 2 for bad input, 3 if inconclusive
    value: ${{ steps.check.outputs.status }}
  reports:
    description: The folder that holds ctcheck.sarif, ctcheck.json, ctcheck.md and junit.xml
    value: ${{ steps.check.outputs.reports }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false

    # That leaves the caller's environment alone. But this Python finds its own library only at the path that it has on
    # GitHub's machines, and not in a container or on a self-hosted runner, so each step says where it is.
    - id: install
      name: Install ctcheck
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        "$PYTHON" -m venv "$RUNNER_TEMP/ctcheck"
        "$RUNNER_TEMP/ctcheck/bin/pip" install --quiet "$GITHUB_ACTION_PATH"

    # Inputs reach the shell only as variables, so that none of them can be read as a command.
    - id: check
      name: Check
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        COMMAND: ${{ inputs.command }}
        ARGUMENTS: ${{ inputs.arguments }}
        SHARD: ${{ inputs.shard }}
      run: |
        export LD_LIBRARY_PATH="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        words=()
        while IFS= read -r word; do
          if [ -n "$word" ]; then words+=("$word"); fi
        done <<< "${ARGUMENTS//$'\r'/}"
        reports=$(mktemp -d "$RUNNER_TEMP/ctcheck-reports.XXXXXX")
        # The log shows names and source lines, in which the runner must not look for its own commands.
        echo "::stop-commands::${reports##*.}"
        status=0
        "$RUNNER_TEMP/ctcheck/bin/ctcheck" "$COMMAND" --shard "$SHARD" \
          --also "sarif=$reports/ctcheck.sarif" --also "json=$reports/ctcheck.json" \
          --also "markdown=$reports/ctcheck.md" --also "junit=$reports/junit.xml" "${words[@]}" 2>&1 || status=$?
        echo "::${reports##*.}::"
        echo "status=$status" >> "$GITHUB_OUTPUT"
        if [ -f "$reports/ctcheck.md" ]; then
          echo "reports=$reports" >> "$GITHUB_OUTPUT"
          cat "$reports/ctcheck.md" >> "$GITHUB_STEP_SUMMARY"
        fi
        exit "$status"

    - if: ${{ !cancelled() && inputs.upload-sarif == 'true' && steps.check.outputs.reports }}
      uses: github/codeql-action/upload-sarif@v4
      with:
        sarif_file: ${{ steps.check.outputs.reports }}/ctcheck.sarif
        category: ${{ inputs.category }} ${{ inputs.shard }}
