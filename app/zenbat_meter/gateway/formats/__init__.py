"""Finds the usage and the output in each endpoint's replies, and writes its errors."""

from zenbat_meter.config import CHAT, MESSAGES, RESPONSES
from zenbat_meter.gateway.formats.chat import ChatReader
from zenbat_meter.gateway.formats.messages import MessagesReader
from zenbat_meter.gateway.formats.reader import UsageReader
from zenbat_meter.gateway.formats.responses import ResponsesReader

READERS: dict[str, type[UsageReader]] = {CHAT: ChatReader, MESSAGES: MessagesReader, RESPONSES: ResponsesReader}
