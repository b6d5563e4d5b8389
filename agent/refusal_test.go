package agent_test

import (
	"context"
	"strings"
	"testing"

	"github.com/edgeclaw/edgeclaw/internal/testenv/model"
	"github.com/edgeclaw/edgeclaw/tools"
)

func TestAModelThatInsistsAsksThePersonOnce(t *testing.T) {
	rig, server := scripted(t, model.Call("pump_on", `{}`), model.Call("pump_on", `{}`), model.Say("no"), model.Call("pump_on", `{}`), model.Say("no"))
	asked := 0
	ctx := tools.WithApprover(t.Context(), func(context.Context, tools.Action) (bool, error) {
		asked++
		return false, nil
	})
	rig.answer(ctx, "", "water")
	if told := lastShown(server)[4].Content; asked != 1 || !strings.Contains(told, "do not ask again") {
		t.Errorf("the person was asked %d times, and the model was told %s", asked, told)
	}
	if rig.answer(ctx, "", "water now"); asked != 2 {
		t.Error("a new prompt could not ask again")
	}
}
