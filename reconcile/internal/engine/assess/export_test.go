package assess

var ConditionMessage = conditionMessage

func ErrTakenBy(owner string) error { return takenError{owner} }
