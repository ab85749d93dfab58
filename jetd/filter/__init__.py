"""What Filter decides once passages are scored. No I/O."""
