package reconcile

// summary says how the instances stood after their last passes.
func (s *scheduler) summary() Summary {
	if !s.started {
		return Summary{}
	}
	summary := Summary{Gone: s.gone, Scope: Scope{Where: s.snapshot.choice.where()}}
	keys := map[objectKey]*entry{}
	for key := range s.snapshot.unapplied {
		keys[key] = &entry{}
	}
	for key, e := range s.entries {
		keys[key] = e
	}

	for _, key := range sortedKeys(keys) {
		e, b := keys[key], s.snapshot.graphs[key.kind]
		if b == nil || e.outcome.gone {
			continue
		}
		summary.Scope.Instances++
		if e.finalized && s.opts.Apply && s.opts.Election == nil && s.snapshot.mayWrite(b) {
			summary.Unserved++
		}
		unready := Unready{Graph: b.Name, Instance: key.String(), Message: s.snapshot.unapplied[key]}
		switch {
		case unready.Message != "":
			unready.Failed = true
		case !e.concluded:
			unready.Message = "not reached before the run ended"
		case e.outcome.blocked:
			unready.Message = "its graph cannot run"
		case len(e.outcome.obstacles) > 0:
			unready.Failed, unready.Message = e.outcome.failed(), e.outcome.summary()
		case s.opts.Once && (e.lane != idle || s.unsettled[e]):
			unready.Message = "still had work to do when the run ended"
		case e.outcome.suspended:
			summary.Suspended++
			continue
		default:
			summary.Ready++
			continue
		}
		if summary.Unready = append(summary.Unready, unready); unready.Failed {
			summary.Failed++
		} else {
			summary.Waiting++
		}
	}
	return summary
}
