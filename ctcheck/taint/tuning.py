"""The constants that only tune. Any positive value is sound, and a poor one costs time or precision.

A constant that soundness rests on stands in the module that needs it.
"""

from ctcheck.taint.budget import Cost

# Domains
MOST_CACHED = 1 << 16  # descriptions of bits that are kept when nothing uses them
MOST_GATES = 4  # how deep joined values remember their sides
MOST_GUARDS = 8  # constraints that each side is remembered by
MOST_CONSTRAINTS = 400
MOST_COMBINED = 10  # constraints that are tried for one range
MOST_UNKNOWNS = 10  # atoms whose constraints the solver takes up
MOST_ROWS = 80  # inequalities that it keeps
MOST_SPLITS = 2  # joins that it undoes
MOST_TERMS = 6  # a longer or a deeper form is reduced to its bits
DEEPEST_FORM = 6
MOST_FIELDS = 4  # in a word, that are joined each by itself
MOST_OPTIONS = 32  # in a value set
FARTHEST_INT = 1 << 16  # two numbers this near as signed `int`s are joined as such
NEAR_PAGES = 16
MOST_WINDOWS = 8
LONGEST_IN_WINDOW = 1 << 10  # bytes of one access
HUGE = 1 << 16  # a longer range is changed as a whole, and not page by page

# Instructions and accesses
NAMED_STEPS = 96  # at the end of a block, whose public values get atoms
NAMES_ON_TRIAL = 16  # that one step gives, before it is seen whether they are of use
PROLOGUE_STEPS = 96  # in which saves are looked for
MOST_RESULTS = 1 << 14  # that are remembered of one operation
FEW_PLACES = 16  # an access goes through these one by one
MOST_LISTED = 512  # and through these, if other fields lie between them
MOST_PLACES = 16  # of one pointer
LEFT_OUT_BYTES = 1 << 14  # of arguments on the stack that are told apart, if an indexed access names one
FEW_ELEMENTS = 64  # of a string instruction
LONGEST_TEXT = 4096  # bytes in which the end of a string is looked for
LONGEST_SHADOW = 4096  # bytes that are marked bit by bit
MOST_TARGETS = 1024  # of a computed jump

# Paths and loops
DEEPEST_CALL = 100
MANY_CONSTRAINTS = 12  # those about its locals are dropped when a function has added more
MOST_GATED_JOINS = 48  # where paths meet more often, it is no use to remember which was taken
MOST_APART = 6  # states that a careful run keeps at one place
MOST_APART_BY_NUMBERS = 4  # where only numbers differ, until the function returns
MOST_APART_IN_ALL = 24  # the product of that over the calls and loops around it
MOST_STRAYINGS = 3  # how often a careful run lets a path enter a loop anew
MOST_GENERATIONS = 100  # of failures that follow from failures
BRIEF = Cost(steps=2_500, forks=1)  # a loop is unrolled this far before it is widened
BRIEF_AGAIN = Cost(steps=400, forks=1)  # a loop that ran long once is expected to run long again
BRIEF_NEST = Cost(steps=30_000, forks=1)  # an outer loop sets the bounds of the inner ones, as an NTT's layers do
UNCOUNTED = Cost(steps=120_000, forks=1)  # and this much further, if it has neither forked nor shown a count
WORK_PER_UNCOUNTED_STEP = 4
SPARE_ROUNDS = 4  # it is unrolled to its end all the same if that is so near
MOST_LAYERS = 8
MOST_PARTED = 2  # joins in a round that may be undone
MANY_WIDENINGS = 24  # after which a loop starts from the shape of its last invariant
MOST_BLOCKS_FOR_LIVENESS = 64
DEEP_NEST = 5  # in which it does so from the second time
LONGEST_TEST = 8  # instructions at the head of a loop
LONGEST_STEP = 1 << 24  # of a value from one round to the next
ROUNDS_WITH_STEPS = 2  # in which the step of a value may be corrected
ROUNDS_AS_INT = 3  # in which a changing number may be taken for a signed `int`
ROUNDS_WITH_OPTIONS = 4  # in which it may keep a list of values, and stop at what it is compared with
ROUNDS_WITH_TESTS = 8  # in which the count may stop where a test turns
ROUNDS_AS_VARIABLE = 12  # after which a changing number is only bits

# Summaries of calls
LEAST_SUMMARISED = 2_000  # steps of a call
LEAST_BLURRED = 10_000  # with so many, numbers that keep changing are given up
CALLS_BEFORE_SUMMARY = 4  # making one costs as much as several calls
MISSES_BEFORE_BLURRING = 2
MOST_MISSES = 8  # summaries of a function that are of no use
LONGEST_FOOTPRINT = 1 << 14  # bytes of one access

# Portable summaries. Work is in steps of the budget
LEAST_PORTABLE = 600  # of one call
PORTABLE_WORK = 5_000  # on the calls of one shape, before it gets one
CAREFUL_PORTABLE_WORK = 500_000
COARSE_WORK = 50_000  # before it gets a coarse one
FINE_SUMMARIES = 2  # of one shape
COARSE_SUMMARIES = 8
WORK_PER_WASTE = 6  # on a function, for each step of a failed attempt at a summary
ATTEMPT_TIMES = 2  # the work on the function so far that making one may take
MORE_FORKS = 4  # than that call had. With more, it has lost numbers that matter
LONGEST_OPERAND = 1 << 16  # bytes, and of the frames

# Set-up
RUNS_BEFORE_COMPILING = 12  # of a block
WORK_PER_CHECKPOINT = 20_000
MOST_KNOWN_FLAGS = 3  # bits of what the CPU can do, for each value of which set-up is followed by itself
MOST_BLOCKS_TO_FORK = 6
WORK_OF_CASES = 1_000_000  # on the set-up that they repeat
MOST_UNSETTLED = 64  # new blocks of the heap
MOST_HANDED_OVER = 2_000_000  # steps of a function's callees, after which its own loops may be widened too

# What other work is worth, in steps of the budget. Each step stands for about a microsecond
RANGE_WORK = 20
COMBINED_WORK = 15  # a constraint that is tried for a range
ROW_WORK = 1  # an inequality in the solver
SLOW_WORK = 12  # a symbolic operation or an inexact access
SECRET_WORK = 50  # an operation on a secret that has a name
POINTER_WORK = 150  # following one in writable data
CALL_WORK = 40
FORK_WORK = 150  # a fork or a join
WORK_PER_STEP = 60  # paths that part and meet in every round cost far more than their steps
ROUND_WORK = 500  # comparing a round's end with its start
WORK_PER_REPORT = 3_000_000  # of progress
SEARCH_WORK = 150_000  # a failed search for a pointer's targets
AFTER_A_DOUBT = 600_000  # left to find leaks in, beyond as many again as it took to get there

# Wrong paths
FORKS_BEFORE_SHADOW = 3  # at one branch, after which one state is sent down both sides for all the rest
TRACING_WORK = 400_000  # in which findings are traced to their stray accesses

# Further runs
MANY_LEAKS = 4  # where that many owe nothing to widening, the code is not meant to be constant-time
CAREFUL_WORK = 10_000_000  # that a careful run may do, beyond some times that of the first
CAREFUL_WORK_AFTER_A_FAULT = 1_000_000  # and once it has found one, beyond as much again as that took
CAREFUL_TIMES = 4
LARGE_RUN = 3_000_000  # after which a few findings stand without further runs
SMALL_RUN = 30_000  # steps, after which secrets get names even where no assertion is among the findings
NAMED_TIMES = 200  # the work of a call that a second look at it, with names for secrets, may take
MOST_NAMED_WORK = 1_000_000
NAMED_BELOW_WORK = 150_000  # of a call with an assertion, for which its secrets have names
MOST_CASES = 16  # implementations that are each checked by themselves
NEAREST_BLOCKS = 12  # after a dispatch, in which its implementation is looked for

# The search for a pointer's writers. Past one of these, the pointer is unbounded
MOST_CODE = 1 << 20  # bytes in one file
MOST_WRITERS = 1000
WIDEST_INDEX = 1 << 20
MOST_POINTERS = 256
LONGEST_TRACE = 12
MOST_TRACES = 8
DEEPEST_LOAD = 3
MOST_SUMMARY_STEPS = 100_000
