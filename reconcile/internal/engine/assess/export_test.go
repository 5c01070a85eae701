package assess

var ConditionMessage = conditionMessage

func ErrTakenBy(owner string) error { return takenError{owner} }

func Observing(observer Observer) View { return View{observer: observer} }
