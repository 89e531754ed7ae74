"""Usage: python3 -m dorami serve MODULE:FUNCTION   serve that function as a handler
python3 -m dorami serve ./SCRIPT:FUNCTION
python3 -m dorami path                    print the SDK's folder, for `dorami map --file`"""

import sys

from . import _loading, _shipping, _stdio
from ._errors import Error
from ._serve import serve


def main(arguments: list[str]) -> None:
    if arguments == ["path"]:
        print(_shipping.SDK_FOLDER)
    elif len(arguments) == 2 and arguments[0] == "serve" and ":" in arguments[1]:
        _stdio.claim()
        try:
            serve(_loading.load(arguments[1]))
        except Error as error:
            sys.exit(f"dorami: {error}")
    elif arguments in (["-h"], ["--help"]):
        print(__doc__)
    else:
        print(__doc__, file=sys.stderr)
        sys.exit(2)


if __name__ == "__main__":
    main(sys.argv[1:])
