"""A pydicom plug-in that decodes JPEG, lossless included, with libjpeg-turbo.

Of pydicom's own plug-ins for lossless JPEG, one is GPL and the other, GDCM, kills the process on
a damaged stream.
"""

from imagecodecs import jpeg8_decode
from pydicom.pixels.decoders.base import DecodeRunner, get_decoder
from pydicom.uid import JPEGTransferSyntaxes

PLUGIN = "petvol"


def is_available(_syntax: str) -> bool:
    return True


def decode(stream: bytes, runner: DecodeRunner) -> bytes:
    return bytes(jpeg8_decode(stream).astype(f"<u{runner.bits_allocated // 8}"))


for _syntax in JPEGTransferSyntaxes:
    get_decoder(_syntax).add_plugin(PLUGIN, (__name__, "decode"))
