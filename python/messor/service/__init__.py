"""The gateway, the trail API and the dashboard."""
