"""The source of the alert rules and dashboards in deploy/."""
