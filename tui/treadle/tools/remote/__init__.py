"""Commands on another machine, through `treadle serve`."""
