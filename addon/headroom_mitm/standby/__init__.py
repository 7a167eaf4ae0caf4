"""What has to work when Headroom cannot: the keeper of the port, and the removal of what `install` left.

`install` copies this folder out of the package, and the copy runs on whichever Python the machine still has. So it
uses relative imports, the standard library, and nothing newer than Python 3.9, which is what macOS ships.
"""
