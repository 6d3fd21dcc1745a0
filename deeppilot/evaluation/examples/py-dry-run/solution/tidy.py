import argparse
from pathlib import Path


def free_name(folder, name, taken):
    target, number = folder / name, 1
    while target.exists() or target in taken:
        number += 1
        target = folder / f"{Path(name).stem}-{number}{Path(name).suffix}"
    return target


def tidy(root, dry_run=False):
    taken = set()
    for path in sorted(root.iterdir()):
        if path.is_file() and path.suffix:
            folder = root / path.suffix[1:].lower()
            target = free_name(folder, path.name.lower().replace(" ", "_"), taken)
            taken.add(target)
            if not dry_run:
                folder.mkdir(exist_ok=True)
                path.rename(target)
            print(f"{path.name} -> {target.relative_to(root)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Sort a folder's files by their endings.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--dry-run", action="store_true", help="change nothing")
    args = parser.parse_args()
    tidy(args.folder, args.dry_run)
