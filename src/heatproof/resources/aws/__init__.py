"""The types that Heat has from CloudFormation."""
