module subject

go 1.26

require golang.org/x/crypto v0.62.0
