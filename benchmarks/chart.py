"""Draw docs/performance.svg from the output of `conformance/load.py`, run with pykueue first and Kueue second.

python benchmarks/chart.py < results.jsonl > docs/performance.svg
"""

import json
import sys

ROWS = [
    ("distinct", "CPU per release, all different", "ms", lambda result: result["controller_cpu_ms_per_job"]),
    ("distinct", "Slots given out of order", "", lambda result: result["out_of_order"]),
    ("burst", "Time per Job in a burst", "ms", lambda result: 1000 / result["jobs_per_s"]),
    ("burst", "Writes per Job in a burst", "", lambda result: result["controller_writes_per_job"]),
    ("handover", "Submit to start", "ms", lambda result: result["submit_to_start_ms"]["p50"]),
    ("handover", "Release to start", "ms", lambda result: result["release_to_start_ms"]["p50"]),
    ("mixed", "Mixed load, start to end", "s", lambda result: result["makespan_s"]),
    ("backlog", "Writes per release", "", lambda result: result["writes_per_release"]),
    ("backlog", "Memory with a backlog", "MiB", lambda result: result["controller_rss_mib"]),
    ("backlog", "Kill to next start", "s", lambda result: result["kill_to_next_start_s"]),
]
SERIES = [("pykueue", "#1f6feb"), ("Kueue", "#9aa4af")]
LEFT, BAR, TOP, ROW = 200, 400, 44, 44


def main():
    results = {(result["load"], result["controller"]): result for result in map(json.loads, sys.stdin)}
    width, height = LEFT + BAR + 90, TOP + ROW * len(ROWS)
    font = 'font-family="sans-serif" font-size="13"'
    print(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" {font}>')
    print(f'<rect width="{width}" height="{height}" fill="white"/>')
    print('<text x="12" y="24" font-weight="bold">Shorter is better</text>')
    for index, (name, colour) in enumerate(SERIES):
        x = LEFT + 100 * index
        print(f'<rect x="{x}" y="13" width="13" height="13" fill="{colour}"/><text x="{x + 18}" y="24">{name}</text>')
    for number, (load, title, unit, figure) in enumerate(ROWS):
        values = [figure(results[load, index]) for index in range(len(SERIES))]
        y = TOP + ROW * number
        print(f'<text x="12" y="{y + 20}">{title}</text>')
        for index, (value, (_, colour)) in enumerate(zip(values, SERIES, strict=True)):
            length, top = max(1, round(BAR * value / max(values))), y + 16 * index
            print(f'<rect x="{LEFT}" y="{top}" width="{length}" height="14" fill="{colour}"/>')
            print(f'<text x="{LEFT + length + 6}" y="{top + 12}">{round(value, 1):,g} {unit}</text>')
    print("</svg>")


if __name__ == "__main__":
    main()
