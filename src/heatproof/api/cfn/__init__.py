"""Heat's CloudFormation API: signed signal URLs, guests' polling, and the stack actions."""
