package config

import "github.com/spf13/pflag"

// selfTestFlag is hidden, as the command that such a Pod runs is. Only the chart sets it.
func (s *Settings) selfTestFlag(flags *pflag.FlagSet) {
	flags.VarPF(one(&s.SelfTestPod, "NAME", "", parseLabel(63)), "self-test-pod", "",
		"serve the Pod of this name in --namespace, whatever its pool's terms").Hidden = true
}
