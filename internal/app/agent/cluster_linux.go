package agent

import (
	"context"
	"errors"

	"gameserver.relay/relay/internal/admin"
	"gameserver.relay/relay/internal/agent"
	"gameserver.relay/relay/internal/app"
)

func followCluster(context.Context, *app.Process, *agent.Agent, *admin.Server) (run func(), err error) {
	return nil, errors.ErrUnsupported
}
