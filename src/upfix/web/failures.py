"""An HTTP status and a sentence for each way in which a request can fail."""

from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.exceptions import HTTPException

from upfix.api.review import StaleReviewError
from upfix.errors import InputError
from upfix.publishing import published


def status_and_message(error: Exception) -> tuple[int, str]:
    match error:
        case HTTPException():
            return error.status_code, error.detail
        case RequestValidationError() | ValidationError():
            fault = error.errors()[0]
            field = next((part for part in reversed(fault["loc"]) if isinstance(part, str)), "request")
            return 400, f"{field}: {fault['msg'].removeprefix('Value error, ')}"
        case StaleReviewError():
            return 409, str(error)
    return 400 if isinstance(error, InputError) else 503, published(str(error))
