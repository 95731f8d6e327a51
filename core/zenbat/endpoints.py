"""The paths that a model can declare."""

TOKENIZE = "/v1/tokenize"
COUNT_TOKENS = "/v1/messages/count_tokens"
INPUT_TOKENS = "/v1/responses/input_tokens"
BATCH = "/v1/batch"
COMPARE = "/v1/compare"
EXPLAIN = "/v1/explain"
FIT = "/v1/fit"
SPLIT = "/v1/split"
ENGINE_TOKENIZE = "/tokenize"
ENGINE_DETOKENIZE = "/detokenize"

ALL = (TOKENIZE, COUNT_TOKENS, INPUT_TOKENS, BATCH, COMPARE, EXPLAIN, FIT, SPLIT, ENGINE_TOKENIZE, ENGINE_DETOKENIZE)
NEED_A_TEMPLATE = (COUNT_TOKENS, INPUT_TOKENS)
