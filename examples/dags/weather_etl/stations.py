"""Stands in for a weather service. Saving this file reloads the Dag that imports it."""

BASE_CELSIUS = {"harbour": 11, "summit": -4, "valley": 15}
SENSOR_FAULT = 999


def week_of_readings() -> list[dict]:
    return [
        {"station": station, "hour": hour, "celsius": _celsius(base, hour)}
        for station, base in BASE_CELSIUS.items()
        for hour in range(7 * 24)
    ]


def _celsius(base: int, hour: int) -> int:
    if hour % 50 == 49:
        return SENSOR_FAULT
    return base + 3 - abs(hour % 24 - 14) // 2
