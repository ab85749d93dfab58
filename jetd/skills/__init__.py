"""Find, parse and watch SKILL.md files. The hosts' directories and rules are passed in."""
