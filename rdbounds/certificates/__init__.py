"""Writing certificates, and calling their checker. docs/reference/certificate.md describes the file."""
