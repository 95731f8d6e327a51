"""What a model's id may be."""

_LONGEST_ID_BYTES = 1024


def check_model_id(model_id: object) -> None:
    """Raises ValueError for an id that could not be printed on one line, or would lead out of the model folder."""
    if (
        not isinstance(model_id, str)
        or not model_id
        or not model_id.isprintable()
        or model_id != model_id.strip()
        or ".." in model_id.replace("\\", "/").split("/")
        or len(model_id.encode()) > _LONGEST_ID_BYTES
    ):
        raise ValueError(f"{model_id!r} cannot be a model's id")
