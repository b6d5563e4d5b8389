"""Summarises a CSV log of sensor readings, one row at a time."""

import csv
import json
import math
import sys
from dataclasses import dataclass


@dataclass
class Column:
    count: int = 0
    total: float = 0.0
    least: float = math.inf
    most: float = -math.inf
    last: float = 0.0
    skipped: int = 0

    def add(self, text: str) -> None:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):  # a sensor that fails to answer often prints "nan"
            self.skipped += 1
            return
        self.count += 1
        self.total += value
        self.least = min(self.least, value)
        self.most = max(self.most, value)
        self.last = value

    def summary(self) -> dict[str, float]:
        return {
            "count": self.count,
            "min": self.least,
            "max": self.most,
            "mean": round(self.total / self.count, 6),
            "last": self.last,
            "skipped": self.skipped,
        }


def summarise(path: str) -> dict[str, dict[str, float]]:
    with open(path, newline="", encoding="utf-8-sig", errors="replace") as log:
        header = log.readline()
        while header.isspace():
            header = log.readline()
        delimiter = max(",;\t", key=header.count)
        names = next(csv.reader([header], delimiter=delimiter), [])
        columns = [Column() for _ in names]
        for row in csv.reader(log, delimiter=delimiter):
            for column, text in zip(columns, row):
                # Where semicolons part the columns, a comma is the decimal mark.
                column.add(text.replace(",", ".") if delimiter == ";" else text)
    return {name.strip(): column.summary() for name, column in zip(names, columns) if column.count}


def main() -> None:
    path = json.load(sys.stdin)["path"]
    try:
        columns = summarise(path)
    except (OSError, csv.Error) as error:
        sys.exit(f"cannot read {path}: {error}")
    if not columns:
        sys.exit(f"{path} has no column of numbers under a row of names")
    json.dump({"columns": columns}, sys.stdout)


if __name__ == "__main__":
    main()
