"""The foundation's buckets, roles and policies on AWS."""
