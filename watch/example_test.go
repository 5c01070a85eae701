package watch_test

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// A controller follows one object by name, some by label and some by owner. Its
// handlers only enqueue; it reads the current state from the subscriptions.
func Example() {
	ctx, config := context.Background(), server.Config
	hub, err := watch.New(config, watch.Options{})
	if err != nil {
		panic(err)
	}
	defer hub.Close()

	configMaps := schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	client := dynamic.NewForConfigOrDie(config).Resource(configMaps).Namespace("default")
	create := func(name string, set labels.Set, owners ...metav1.OwnerReference) *unstructured.Unstructured {
		object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap"}}
		object.SetName(name)
		object.SetLabels(set)
		object.SetOwnerReferences(owners)
		created, err := client.Create(ctx, object, metav1.CreateOptions{})
		if err != nil {
			panic(err)
		}
		return created
	}
	defer func() { _ = client.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}) }()
	shop := create("shop", nil)

	queue := make(chan string, 100)
	follow := func(how string, query watch.Query) *watch.Subscription {
		query.Resource, query.Namespace = configMaps, "default"
		subscription := hub.Subscribe(query, func(event watch.Event) {
			if event.Object != nil {
				queue <- fmt.Sprintf("by %s: %s %s", how, event.Type, event.Object.GetName())
			}
		})
		if err := subscription.Wait(ctx); err != nil {
			panic(err)
		}
		return subscription
	}
	settings := follow("name", watch.Query{Name: "settings"})
	follow("selector", watch.Query{Selector: labels.SelectorFromSet(labels.Set{"role": "region"})})
	children := follow("owner", watch.Query{Owner: shop.GetUID()})

	create("settings", nil)
	fmt.Println(<-queue)
	settings.Close() // its informer stops

	create("iberia", labels.Set{"role": "region"})
	fmt.Println(<-queue)

	// A write that is recorded can be read back at once.
	hub.Record(configMaps, create("cart", nil, metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: "shop", UID: shop.GetUID()}))
	fmt.Println("children:", len(children.List()))
	fmt.Println(<-queue)

	// Output:
	// by name: Added settings
	// by selector: Added iberia
	// children: 1
	// by owner: Added cart
}
