// Command floor is the benchmarks' least contender: it sends the prepared writes
// in the file that its argument names. It is a program of its own so that its
// memory and start-up owe nothing to what the benchmarks link.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

const inFlight = 16

var configMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}

// A write is one prepared apply.
type write struct {
	Path, Manager string
	Body          json.RawMessage
}

func main() {
	if len(os.Args) == 2 {
		fmt.Fprintln(os.Stderr, run(os.Args[1]))
	} else {
		fmt.Fprintln(os.Stderr, "usage: floor WRITES.json")
	}
	os.Exit(1)
}

// run sends the writes, and then answers each edit of a ConfigMap. It returns only on failure.
func run(plan string) error {
	var writes []write
	data, err := os.ReadFile(plan)
	if err == nil {
		err = json.Unmarshal(data, &writes)
	}
	config, failure := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err = errors.Join(err, failure); err != nil {
		return err
	}
	config.QPS = -1
	client, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(config))
	if err != nil {
		return err
	}
	ctx := context.Background()
	send := func(w write) error {
		return client.Patch(types.ApplyYAMLPatchType).AbsPath(w.Path).Param("fieldManager", w.Manager).Param("force", "true").Body([]byte(w.Body)).Do(ctx).Error()
	}

	var group errgroup.Group
	group.SetLimit(inFlight)
	byPath := map[string]write{}
	for _, w := range writes {
		byPath[w.Path] = w
		group.Go(func() error { return send(w) })
	}
	if err := group.Wait(); err != nil {
		return err
	}

	events, err := dynamic.New(client).Resource(configMaps).Namespace("default").Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return err
	}
	for event := range events.ResultChan() {
		if object, ok := event.Object.(*unstructured.Unstructured); ok && isEdited(object) {
			if err := send(byPath["/api/v1/namespaces/default/configmaps/"+object.GetName()]); err != nil {
				return err
			}
		}
	}
	return errors.New("the watch ended")
}

func isEdited(configMap *unstructured.Unstructured) bool {
	greeting, _, _ := unstructured.NestedString(configMap.Object, "data", "greeting")
	return greeting == "edited"
}
