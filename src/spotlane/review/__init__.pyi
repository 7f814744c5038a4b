from .server import serve as serve
from .server import serving as serving
