"""Symbols, calendars, Yahoo, price files and checks on bars."""
