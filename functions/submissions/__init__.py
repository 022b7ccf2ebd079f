"""What a caller asks of a submission: submit it, read it, change its status, and talk to it."""
