"""Whose code a tree holds, by what it declares and by a catalogue of often-copied projects."""
