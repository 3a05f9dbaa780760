"""Features, the decider, and the actor and critic that train it."""
