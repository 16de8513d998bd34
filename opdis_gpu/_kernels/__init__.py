"""The screen: cheap lower bounds that spare most trials from being scored as masks."""
