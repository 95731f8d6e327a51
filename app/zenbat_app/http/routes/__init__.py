"""The app's own handlers."""

from zenbat_app.http.routes import batch, counts, engine, insight, models, operations

HANDLERS = [handler for module in (counts, batch, engine, insight, models, operations) for handler in module.HANDLERS]
