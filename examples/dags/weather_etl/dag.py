"""### Weather ETL

Reads a week of readings, drops those of a faulty sensor, and reports each station's mean.
Each task's return value reaches the next one as an XCom.
"""

from statistics import mean

from airflow.sdk import dag, task
from stations import week_of_readings

PLAUSIBLE_CELSIUS = range(-60, 60)


@dag(schedule=None, doc_md=__doc__)
def weather_etl():
    @task
    def extract() -> list[dict]:
        return week_of_readings()

    @task
    def clean(readings: list[dict]) -> list[dict]:
        kept = [reading for reading in readings if reading["celsius"] in PLAUSIBLE_CELSIUS]
        print(f"Kept {len(kept)} of {len(readings)} readings")
        return kept

    @task
    def average(readings: list[dict]) -> dict[str, float]:
        by_station: dict[str, list[int]] = {}
        for reading in readings:
            by_station.setdefault(reading["station"], []).append(reading["celsius"])
        return {station: round(mean(values), 1) for station, values in by_station.items()}

    @task
    def report(means: dict[str, float]) -> None:
        warmest = max(means, key=means.__getitem__)
        print(f"The warmest station is {warmest}, at {means[warmest]} °C")

    report(average(clean(extract())))


weather_etl()
