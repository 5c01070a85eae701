package watch_test

import (
	"context"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/kubectl-rgd/kubectl-rgd/watch"
)

// hasType compiles only if its argument is assignable to T.
func hasType[T any](T) {}

// The names that docs/watch-library.md shows are the only Go API that this module promises. This function is never called: it
// stops compiling if one of them is removed or changes its type, which would break the library's users.
func _() {
	type (
		resource = schema.GroupVersionResource
		object   = *unstructured.Unstructured
	)

	hasType[func(*rest.Config, watch.Options) (*watch.Hub, error)](watch.New)

	// Fields are checked through pointers, which require the exact type.
	hasType[*func(watch.Notice)](&new(watch.Options).Notify)
	hasType[*time.Duration](&new(watch.Options).NewResourcePatience)
	hasType[*func(http.RoundTripper) http.RoundTripper](&new(watch.Options).Wrap)

	hasType[func()](new(watch.Hub).Connect)
	hasType[func(watch.Query, func(watch.Event)) *watch.Subscription](new(watch.Hub).Subscribe)
	hasType[func(resource, object)](new(watch.Hub).Record)
	hasType[func(resource, object)](new(watch.Hub).RecordShared)
	hasType[func(resource, object)](new(watch.Hub).Forget)
	hasType[func([]byte) (object, error)](new(watch.Hub).Decode)
	hasType[func()](new(watch.Hub).Flush)
	hasType[func(context.Context)](new(watch.Hub).Refresh)
	hasType[func(schema.GroupResource)](new(watch.Hub).Restart)
	hasType[func()](new(watch.Hub).Close)

	hasType[func(context.Context) error](new(watch.Subscription).Wait)
	hasType[func(namespace, name string) object](new(watch.Subscription).Get)
	hasType[func()](new(watch.Subscription).Close)

	hasType[*resource](&new(watch.Query).Resource)
	hasType[*string](&new(watch.Query).Namespace)
	hasType[*string](&new(watch.Query).Name)
	hasType[**watch.Source](&new(watch.Query).Source)

	hasType[*bool](&new(watch.Source).MetadataOnly)
	hasType[*bool](&new(watch.Source).ListOnly)
	hasType[*bool](&new(watch.Source).Optional)

	hasType[*error](&new(watch.Event).Err)
	hasType[watch.EventType](watch.Synced)
	hasType[watch.EventType](watch.Added)
	hasType[watch.EventType](watch.Modified)
	hasType[watch.EventType](watch.Removed)
	hasType[watch.EventType](watch.Failed)
	hasType[watch.NoticeType](watch.Failed)
	hasType[watch.NoticeType](watch.Disconnected)

	// The page shows the constants without these two fields, but they are the only way to use the constants.
	hasType[*watch.EventType](&new(watch.Event).Type)
	hasType[*watch.NoticeType](&new(watch.Notice).Type)
}

func TestEveryDocumentedNameIsPinned(t *testing.T) {
	const pagePath, thisFile = "../docs/watch-library.md", "documented_api_test.go"
	// The page's example calls methods on these variables. The queue is the reader's own.
	variableTypes := map[string]string{"hub": "Hub", "settings": "Subscription", "queue": ""}

	source, err := parser.ParseFile(token.NewFileSet(), thisFile, nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	pinned, unwrap := map[string]bool{}, strings.NewReplacer("new(watch.", "", ")", "")
	ast.Inspect(source, func(node ast.Node) bool {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			pinned[unwrap.Replace(types.ExprString(selector))] = true // such as watch.New or Hub.Record
		}
		return true
	})

	page, err := os.ReadFile(pagePath)
	if err != nil {
		t.Fatal(err)
	}
	shown := regexp.MustCompile(`\b[A-Za-z]\w*(\.[A-Z]\w*)+`).FindAllString(string(page), -1)
	if len(shown) == 0 {
		t.Fatalf("found no qualified names in %s", pagePath)
	}
	for _, name := range shown {
		parts := strings.Split(name, ".")
		if typeName, isVariable := variableTypes[parts[0]]; isVariable {
			parts[0] = typeName
		}
		for i := 1; i < len(parts) && parts[0] != ""; i++ {
			if want := parts[i-1] + "." + parts[i]; !pinned[want] {
				t.Errorf("%s shows %s, but %s does not pin %s: add a hasType line for it", pagePath, name, thisFile, want)
			}
		}
	}
}
