import uvloop

from evalops.controller.main import serve

uvloop.run(serve())
