import argparse
from pathlib import Path


def free_name(folder, name):
    target, number = folder / name, 1
    while target.exists():
        number += 1
        target = folder / f"{Path(name).stem}-{number}{Path(name).suffix}"
    return target


def tidy(root):
    for path in sorted(root.iterdir()):
        if path.is_file() and path.suffix:
            folder = root / path.suffix[1:].lower()
            folder.mkdir(exist_ok=True)
            target = free_name(folder, path.name.lower().replace(" ", "_"))
            path.rename(target)
            print(f"{path.name} -> {target.relative_to(root)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Sort a folder's files by their endings.")
    parser.add_argument("folder", type=Path)
    args = parser.parse_args()
    tidy(args.folder)
