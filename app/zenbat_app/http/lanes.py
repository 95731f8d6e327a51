from zenbat_app.http.config import MAX_BODY_BYTES, MIB

__all__ = ["MAX_BODY_BYTES", "MIB"]
