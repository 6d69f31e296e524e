"""Writing certificates and calling their checker. See docs/reference/certificate.md."""
