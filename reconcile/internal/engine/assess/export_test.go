package assess

var ConditionMessage = conditionMessage

func ErrTakenBy(owner string) error { return ownedByOtherError{owner} }

func Observing(observer Observer) View { return View{observer: observer} }
