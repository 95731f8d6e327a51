"""Decides what a request that an upstream took is charged: what the upstream reported, and our count for the rest."""

from zenbat_app import Service
from zenbat_meter.gateway.counts import count_output
from zenbat_meter.gateway.formats.reader import UsageReader
from zenbat_meter.ledger.records import Basis, Bill, Status
from zenbat_meter.pricing import Usage, cost_of, tokens_for


async def write_bill(service: Service, reader: UsageReader, status: Status) -> Bill:
    basis, usage = await _find_usage(service, reader, status)
    cost = cost_of(usage, reader.request.upstream.model.price)
    return Bill(status, basis, usage, cost, 0 if reader.request.calls else tokens_for(cost))


async def _find_usage(service: Service, reader: UsageReader, status: Status) -> tuple[Basis, Usage]:
    request, reported = reader.request, reader.reported
    if reported and reader.is_fully_reported:
        return "upstream", reported
    known = reported or Usage(input=request.input_tokens or 0)
    texts = reader.output_texts()
    if known.input and (output := await count_output(service, request, texts)) is not None:
        usage = known._replace(output=max(output, known.output))
        return "upstream" if usage == reported else "tokenizer", usage
    output = request.budget * request.choices
    if status != "completed":
        # What was sent cannot have had more tokens than bytes.
        output = min(output, sum(len(text.encode(errors="replace")) for text in texts))
    return "reservation", known._replace(output=max(output, known.output))
