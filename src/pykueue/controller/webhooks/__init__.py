"""The admission and conversion webhooks: their decisions, server, certificate and configurations."""
