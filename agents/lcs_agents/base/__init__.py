"""What all agents share: the verbs, the settings, and a population of rules on the engine."""
