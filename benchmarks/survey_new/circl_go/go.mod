module subject

go 1.26

require github.com/cloudflare/circl v1.6.5
