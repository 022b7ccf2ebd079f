"""The names of an environment's IAM roles. AWS holds the roles, and the cluster refers to one."""


def role_name(environment: str, role: str) -> str:
    return f"seatrial-{environment}-{role}"


def role_arn(account_id: str, environment: str, role: str) -> str:
    return f"arn:aws:iam::{account_id}:role/{role_name(environment, role)}"
