#!/usr/bin/env python3
"""Write views/daily.csv: invented daily views of the articles that the sample crawl links to."""

import csv
import math
from datetime import date, timedelta
from pathlib import Path

FIRST_DAY, DAYS = date(2025, 6, 1), 45
# The usual views, then the day of some news, its height as a multiple, and the days in which it halves.
ARTICLES = {
    "Atlantic_puffin": (900, 41, 5.0, 9.0),
    "Fresnel_lens": (700, 0, 0.0, 1.0),
    "Lighthouse": (1500, 8, 2.0, 2.0),
    "Moon": (9000, 39, 0.6, 1.0),
    "Sea_kayak": (300, 20, 1.0, 60.0),
    "Sourdough": (3800, 0, 0.4, 20.0),
    "Storm_surge": (600, 33, 12.0, 2.0),
    "Tide": (2600, 33, 0.8, 3.0),
}


def views(day: int, usual: int, news: int, height: float, half_life: float) -> int:
    weekend = 0.85 if (FIRST_DAY + timedelta(days=day)).weekday() >= 5 else 1
    interest = 1 + height * math.pow(0.5, (day - news) / half_life) if day >= news else 1
    return round(usual * weekend * interest * (1 + 0.05 * math.sin(day * usual)))


def main() -> None:
    with (Path(__file__).parent / "views" / "daily.csv").open("w", newline="") as file:
        rows = csv.writer(file, lineterminator="\n")
        rows.writerow(["title", "date", "views"])
        for title, shape in ARTICLES.items():
            rows.writerows(
                (title, FIRST_DAY + timedelta(days=day), views(day, *shape)) for day in range(DAYS)
            )


if __name__ == "__main__":
    main()
