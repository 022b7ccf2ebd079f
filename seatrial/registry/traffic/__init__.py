"""What is stored about requests: who may send them, where an alias leads, and how many came."""
