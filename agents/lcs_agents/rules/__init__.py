"""Rules as people read and write them: words, files, explanations and compaction."""
