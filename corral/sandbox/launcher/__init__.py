"""The program that confines a command, runs it, and ends it when Corral goes away.

It starts as `python -I -S` once for each command, so it imports little. Its code and then its plan arrive on
stdin, a socket that stays open: the launcher sends its notes there, and learns from its closing that Corral died.
It never confines itself: the command is a descendant.
"""
