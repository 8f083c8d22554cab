package config

import "github.com/spillway/spillway/internal/hocon"

// checkVerifying keeps anyone from counting on a verify.every that cannot work.
func (l *loader) checkVerifying(env *hocon.Node) {
	// After another mistake, the source and the sinks may be only half read.
	if l.job.VerifyEvery == 0 || len(l.Mistakes) > 0 {
		return
	}
	every := hocon.At(env, "verify.every")
	switch {
	case l.job.Source.IsFake():
		l.Warn(every.Errorf("is ignored, because FakeSource has no topic to read again"))
		l.job.VerifyEvery = 0
	case !l.job.HasSQL():
		l.Fail(every.Errorf("needs a Jdbc sink, because only tables can be verified").Suggest("remove it"))
	case !l.job.Streaming:
		l.Warn(every.Errorf("does not verify the last rows of a BATCH run").Suggest("run `spillway verify` after it"))
	}
}
