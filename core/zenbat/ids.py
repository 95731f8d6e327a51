"""What a model's id may be."""

LONGEST_ID = 1024


def check_model_id(model_id: object, *, may_be_path: bool = False) -> None:
    """Raises ValueError for an id that could not be printed on one line, or would lead out of the model folder."""
    if (
        not isinstance(model_id, str)
        or not model_id
        or not model_id.isprintable()
        or model_id != model_id.strip()
        or (not may_be_path and ".." in model_id.replace("\\", "/").split("/"))
        or len(model_id) > LONGEST_ID
    ):
        raise ValueError(f"{model_id!r} cannot be a model's id")
