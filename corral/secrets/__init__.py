"""What a credential is, how it is masked, and what a command reads in place of a secret file."""
