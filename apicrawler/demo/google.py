"""The error body that Google's APIs share."""

from apicrawler.demo.simulator import Answer, json_answer


def error(status: int, reason: str, message: str) -> Answer:
    cause = {"message": message, "domain": "global", "reason": reason}
    return json_answer({"error": {"code": status, "message": message, "errors": [cause]}}, status)
