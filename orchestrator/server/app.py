"""The routes."""

import time
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from .access import check_access
from .apis import ChatCompletions, Responses
from .errors import ApiError
from .exchange import Exchange, error_response, json_response
from .service import Service


def create_app(service: Service) -> FastAPI:
    async def guard(request: Request) -> None:
        check_access(request.headers, service.settings.api_key)

    async def refuse(request: Request, error: Any) -> Response:
        if isinstance(error, HTTPException):
            routes = "POST /v1/chat/completions, POST /v1/responses and GET /v1/models"
            message = f"{error.detail}; this server has {routes}, and stores nothing"
            error = ApiError(error.status_code, message, "unknown_route")
        service.metrics.requests.labels(error.status).inc()
        return error_response(error)

    app = FastAPI(openapi_url=None, exception_handlers={ApiError: refuse, HTTPException: refuse})
    guarded = APIRouter(dependencies=[Depends(guard)])
    card = {"object": "model", "created": int(time.time()), "owned_by": "reasoning-orchestrator"}

    @guarded.post("/v1/chat/completions")
    async def complete() -> Response:
        return Exchange(service, ChatCompletions)

    @guarded.post("/v1/responses")
    async def respond() -> Response:
        return Exchange(service, Responses)

    @guarded.get("/v1/models")
    async def models() -> Response:
        return json_response({"object": "list", "data": [{"id": name, **card} for name in service.catalog.names]})

    @guarded.get("/v1/models/{name:path}")
    async def model(name: str) -> Response:
        service.catalog.model(name)
        return json_response({"id": name, **card})

    @guarded.get("/metrics")
    async def metrics() -> Response:
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/health")
    async def health() -> Response:
        return json_response({"status": "ok"})

    app.include_router(guarded)
    return app
