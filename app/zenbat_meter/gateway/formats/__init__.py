"""Finds the usage and the output in each endpoint's replies, and writes its errors."""

from zenbat_meter.config import CHAT, MESSAGES, RESPONSES
from zenbat_meter.gateway.formats.chat import ChatReading
from zenbat_meter.gateway.formats.messages import MessagesReading
from zenbat_meter.gateway.formats.reading import Reading
from zenbat_meter.gateway.formats.responses import ResponsesReading

READINGS: dict[str, type[Reading]] = {CHAT: ChatReading, MESSAGES: MessagesReading, RESPONSES: ResponsesReading}
